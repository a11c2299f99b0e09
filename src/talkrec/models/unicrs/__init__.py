"""UniCRS (Wang et al., KDD 2022)."""
