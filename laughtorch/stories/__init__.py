"""Story segmentation: words, their features, a classifier, boundaries."""
