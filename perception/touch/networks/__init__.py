"""The three networks of Zhou and Du (2016). Every module except `settings` requires PyTorch."""
