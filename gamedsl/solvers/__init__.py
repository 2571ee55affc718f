"""A sub-package per family and a module per algorithm: a form goes in, an answer comes out."""
