site_name: sdrscale
site_description: Sufficient dimension reduction that is fast, labelled and runs out of core
theme:
  name: readthedocs
  highlightjs: false
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: {warn_unknown_params: false}
            show_root_heading: true
nav:
  - Getting started: index.md
  - Using it:
      - Choosing a method: choosing-a-method.md
      - Letting the data choose: automatic.md
      - Scores made of curves: additive.md
      - Reading a result: reading-a-result.md
      - How many directions: dimension.md
      - Which predictors, and how sure: uncertainty.md
      - Prediction: prediction.md
      - Awkward input: inputs.md
      - Saving a fit: saving.md
      - Coming from R: coming-from-r.md
  - Methods:
      - Moment methods: moment-methods.md
      - Curved predictors: curved-predictors.md
      - Local regression: local-regression.md
      - Fourier methods: fourier.md
  - At scale:
      - Data larger than memory: large-data.md
      - Rows in batches: streaming.md
      - More columns than rows: wide-data.md
      - Speed and accuracy: speed.md
  - Worked examples:
      - Curved predictors: examples/curved-predictors.md
      - Handwritten digits: examples/digits.md
      - A gridded field: examples/gridded-field.md
  - Development:
      - Architecture: architecture.md
      - Adding a method: adding-a-method.md
  - API reference: api.md
