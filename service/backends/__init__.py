"""Language models and embedders behind two narrow protocols."""
