"""The models, each behind the contract in `contract.py`."""
