from pathlib import Path

from setuptools import find_packages, setup

# These folders are copied into every checkpoint as its remote code, so they stand apart from src/.
SHIPPED = {f"clinvqa.{folder}": folder for folder in ("configuration", "modeling", "processing")}

setup(
    name="clinvqa",
    version="0.2.0",
    description="Medical visual question answering with Hugging Face Transformers, on a CPU",
    long_description=Path("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="Apache-2.0",
    python_requires=">=3.11",
    packages=[*find_packages("src"), *SHIPPED, "clinvqa.processing.questions"],
    package_dir={"clinvqa": "src/clinvqa", **SHIPPED},
    package_data={"": ["py.typed", "recipes/*", "sweeps/*", "radiology/*", "templates/*"]},
    entry_points={"console_scripts": ["clinvqa = clinvqa.cli:main"]},
    install_requires=[
        "accelerate>=1.15",
        "av>=14.1",
        "captum>=0.8",
        "datasets>=5",
        "evaluate",
        "filelock>=4.7",
        "jinja2",
        "matplotlib",
        "openpyxl",
        "pandas",
        "pillow>=11",
        "psutil",
        "pyarrow",
        "pydicom>=3",
        "pylibjpeg[openjpeg]",
        "python-gdcm",
        "pyyaml",
        "scikit-learn",
        "scipy",
        "tifffile",
        "timm",
        "torch>=2.9",
        "torchvision",
        "transformers>=5.17,<6",
        "xxhash",
    ],
    extras_require={
        "demo": ["gradio>=6.34"],
        "word-vectors": ["gensim"],
        "dev": [
            "gensim",
            "gradio>=6.34",
            "hypothesis",
            "mypy",
            "peft",
            "playwright",
            "pytest",
            "pytest-xdist",
            "ruff",
            "types-PyYAML",
        ],
    },
)
