"""A report's figures. `dashboard.exports` lays them out."""
