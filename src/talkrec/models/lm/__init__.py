"""The fine-tuned language-model baselines of the UniCRS paper."""
