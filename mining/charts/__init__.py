"""Plotly figures, as the plain JSON that its script draws."""
