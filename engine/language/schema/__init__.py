"""The keys of workflow and config files, as users write them."""
