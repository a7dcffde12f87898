"""The page on which a person sees their own face measured."""
