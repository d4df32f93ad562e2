"""Charts, as the plain JSON that plotly.js draws."""
