"""The re-run: templates, binpacking, expanders, balancing and drain."""
