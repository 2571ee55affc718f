"""Methods that sample a model: simulation, filters, tree search and learning."""
