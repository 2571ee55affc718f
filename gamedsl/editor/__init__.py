"""What an editor needs: a language server, and a lexer for Pygments."""
