"""One penalised forward model, judged on held-out rows:  u = Bz,  y | u ~ family(link(u)).

z holds the terms, centred and scaled but not whitened, and `prior` shrinks or selects them. The
`link` is a spline. A step of `model` moves B and the link together by Gauss-Newton, and leaves
each row out of its own score, which gives a held-out log-likelihood without folds. `search` adds
directions from several `starts` while that rises by more than a search among noise would raise it.
All this runs on a `sample` in memory, and `all_rows` then brings in the rest.
"""
