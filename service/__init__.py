"""linc-gateway: calibrated text classifiers from language models."""
