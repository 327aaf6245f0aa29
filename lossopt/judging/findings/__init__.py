"""What a study's reader should know beside the verdict."""
