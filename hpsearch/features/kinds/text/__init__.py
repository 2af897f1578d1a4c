"""Columns of text: titles, tags, prose, and strings that mix numbers with words."""
