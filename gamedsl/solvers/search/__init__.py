"""The genetic algorithm and local searches, on any genome."""
