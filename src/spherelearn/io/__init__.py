"""Tables, model files and exports."""
