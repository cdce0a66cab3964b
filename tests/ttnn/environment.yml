channels: [conda-forge]
dependencies:
  - python=3.12
  - numpy=1.26
  - pytorch-cpu=2.13
  - pip
  - pip:
      - ttnn==0.81.1
