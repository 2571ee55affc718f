"""gamedsl in Jupyter and IPython."""
