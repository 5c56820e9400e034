# The same dependencies as pyproject.toml, for conda, mamba or micromamba.
# Create it from this folder, activate it, and run `make all ENV=active` or `tbmlib run`.
name: tbmlib
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11,<3.14
  - pip
  - cloudpickle>=3.1
  - ipykernel>=7
  - ipywidgets>=8.1
  - jinja2>=3.1
  - joblib>=1.5
  - jupyterlab>=4.4
  - pooch>=1.8
  - pyyaml>=6
  - requests>=2.32
  - tenacity>=9
  - threadpoolctl>=3.6
  - tqdm>=4.67
  # conda-forge lacks some of these. The rest come along, because torch from pip loads the
  # system's C++ library, which can be too old for conda's scipy.
  - pip:
      - catboost>=1.2.10
      - chardet>=7.8
      - imbalanced-learn>=0.14.2
      - imodels>=3.0.4
      - matplotlib>=3.11
      - mealpy==3.0.2
      - nevergrad>=1.0.12
      - noto-cjk-sans-otc>=0.0.1
      - numpy>=2.3
      - optuna>=4.5
      - pandas>=3.0
      - papermill>=2.6
      - pyarrow>=21
      - python-calamine>=0.12
      - ruptures>=1.1.10
      - scikit-learn>=1.8,<1.10
      - scipy>=1.16
      - seaborn>=0.13.2
      - statsmodels>=0.14.5
      - torch==2.13.0
      - xgboost>=3.0
      - --editable=.[book,cluster,dev]
