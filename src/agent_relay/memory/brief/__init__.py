"""The ledger as text for a model, within a cap."""
