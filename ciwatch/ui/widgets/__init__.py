"""The parts that screens are made of. They draw what they are given and never fetch."""
