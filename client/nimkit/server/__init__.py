"""What is known of the models at one URL, and how requests get through to them."""
