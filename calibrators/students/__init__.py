"""Small classifiers that have learned a version's answers, and pass on the rows they doubt."""
