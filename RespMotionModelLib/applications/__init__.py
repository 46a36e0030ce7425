"""Using the motion: PET correction, and what planning needs."""
