"""The objective by which models are compared, and which latent variables count as sources."""
