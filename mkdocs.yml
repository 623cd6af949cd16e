site_name: nlica
site_description: "Nonlinear independent component analysis: a table in, its hidden sources out."

# index.md and licence.md are made by docs/hooks.py.
nav:
  - Home: index.md
  - Gallery:
      - gallery/README.md
      - gallery/logger.md
      - gallery/artefact.md
      - gallery/soft-sensor.md
      - gallery/spectra.md
      - gallery/monitor.md
      - gallery/planning.md
  - User guide:
      - How it works: method.md
      - Choosing: choosing.md
      - Verdicts: verdicts.md
      - inputs.md
      - logs-and-runs.md
      - names-and-units.md
      - alarms.md
      - updating.md
      - spectra.md
      - plots.md
      - files.md
      - command-line.md
      - model-files.md
      - scale.md
  - Methods:
      - SparseICA: sparse-ica.md
      - OrthogonalICA: orthogonal-ica.md
      - FlowICA: flow-ica.md
      - sparsest-rotation.md
      - conditions.md
      - simulations.md
  - API reference:
      - api/README.md
      - SparseICA: api/sparse-ica.md
      - LinearSparseICA: api/linear-sparse-ica.md
      - OrthogonalICA: api/orthogonal-ica.md
      - FlowICA: api/flow-ica.md
      - sparsest_rotation: api/rotation.md
      - api/checks.md
      - api/files.md
      - nlica.datasets: api/datasets.md
      - nlica.metrics: api/metrics.md
      - nlica.plots: api/plots.md
  - Results:
      - benchmarks.md
      - real-tables.md
      - paper.md
      - Reproducing the paper: reproduce.md
  - Project:
      - contributing.md
      - CHANGELOG.md
      - licence.md

hooks:
  - docs/hooks.py
exclude_docs: |
  hooks.py
  __pycache__/
watch:
  - README.md
  - src

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # or each page would fetch them from Google
  features:
    - content.code.copy
    - navigation.footer
    - navigation.indexes
    - navigation.tabs
    - search.highlight
  palette:
    primary: blue grey
    accent: blue
extra_css:
  - style.css

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_options:
              returns_multiple_items: false
            docstring_section_style: list
            filters: ["!^_"]
            inherited_members: true
            line_length: 88
            members_order: alphabetical
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false
            show_symbol_type_heading: true
