"""The Gaussian process behind the `auto` learner and the posterior evidence."""
