"""Results to sections to HTML and PDF. Computes no statistics."""
