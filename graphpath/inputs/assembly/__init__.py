"""Joining layers to each other, to the labels and to the network."""
