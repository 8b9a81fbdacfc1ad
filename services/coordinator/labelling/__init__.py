"""People's and rules' answers, and the labels derived from them."""
