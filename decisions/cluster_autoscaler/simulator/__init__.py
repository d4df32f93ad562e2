"""The re-run: templates, scheduler filters, binpacking, expanders, balancing and drain."""
