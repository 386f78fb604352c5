"""Tables, knowledge files and model files: reading them as people save them, and writing them."""
