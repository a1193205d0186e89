"""Recipes, networks, the one trainer and export. Only `recipe` can be imported without PyTorch."""
