"""Data directories, file formats, audio, text, features, augmentation and batching."""
