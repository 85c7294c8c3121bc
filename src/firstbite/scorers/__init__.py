"""The models as the client runs them, on NumPy. Training scores its examples with this same code."""
