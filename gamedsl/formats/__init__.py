"""Other tools' files to and from forms, and tables."""
