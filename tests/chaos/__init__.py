"""Campaigns of faults against each connector. `docs/faults.md` describes them."""
