"""Hybrid recognition: HMMs of phones in context, scored by Gaussian mixtures or by frame classifiers.

Each phone has three states. A tree ties the states of all contexts into P densities, or `pdfs`. T counts frames of
10 ms, and a cost is minus a natural log-probability.
"""
