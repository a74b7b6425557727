"""From raw data to a saved model: preprocessing, parameter search, save and load."""
