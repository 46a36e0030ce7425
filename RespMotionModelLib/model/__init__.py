"""Motion models: PCA, and the four techniques of the navigator paper."""
