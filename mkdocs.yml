# The manual as a site. Build it with scripts/docs, which runs Zensical.
site_name: jaxtrees
site_description: Decision trees and tree ensembles as jitted JAX kernels
watch: [README.md, jaxtrees, scripts/site_extensions.py]

nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - Library:
      - Python: python.md
      - Moving from scikit-learn: scikit-learn.md
      - Trees and tables: trees.md
      - Boosting: boosting.md
      - Analysis: analysis.md
      - Information: information.md
  - Command:
      - Studies: studies.md
      - Experiments: experiments.md
      - Files: files.md
      - Comparing models: compare.md
  - Reference:
      - jaxtrees: reference/jaxtrees.md
      - functional: reference/functional.md
      - analysis: reference/analysis.md
      - information: reference/information.md
      - information.tables: reference/tables.md
      - cli: reference/cli.md
  - Internals:
      - Engine: engine.md
      - Stored models: format.md
      - Benchmarks: benchmarks.md
      - Contributing: contributing.md

theme:
  font: false  # Web fonts would need a network.
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight, toc.follow]

extra:
  # The offline plugin fetches a script from a CDN unless one here has "iframe-worker" in its name.
  polyfills: [assets/iframe-worker.js]

validation:
  invalid_links: true
  invalid_link_anchors: true

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.snippets: {check_paths: true}
  - pymdownx.superfences
  - toc: {permalink: true}
  - site_extensions:ReadmeLinks

plugins:
  - search
  - offline
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            # `dataclasses` comes first, since it makes the signatures that the second one reads.
            extensions: [dataclasses, site_extensions:LiveDocstrings]
            docstring_style: numpy
            docstring_section_style: list
            filters: public
            inherited_members: true
            members_order: [__all__, alphabetical]
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_toc_entry: false
            show_source: false
