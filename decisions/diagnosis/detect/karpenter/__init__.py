"""The detectors of Karpenter. They return the same causes as the others."""
