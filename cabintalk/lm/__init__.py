"""Language models: n-grams in ARPA format, and an LSTM."""
