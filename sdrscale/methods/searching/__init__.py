"""How the iterative estimators lead a search through samples and passes."""
