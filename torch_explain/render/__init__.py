"""Reports to text, HTML and JSON. Every visual form is drawn from the same lines."""
