"""Multi-microphone signal processing. Arrays in, arrays out.

Independent axes come first and time last. F counts frequency bins, D microphones, K classes and T frames:
audio is (D, samples), spectra are (F, D, T), masks (F, K, T) and covariances (F, D, D).
Long axes are float32; the small D-by-D problems are loaded and solved in float64.
Whatever is annotated `Array` takes NumPy arrays or torch tensors on any device, and returns the same kind.
"""
