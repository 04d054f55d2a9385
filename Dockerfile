FROM python:3.14-slim

# Hugging Face Spaces runs containers as user 1000.
RUN useradd --create-home --uid 1000 learner && install -d -o learner /data
WORKDIR /app
COPY requirements.txt .
# deploy/compose.yaml adds Dask here.
ARG EXTRA=""
RUN pip install --no-cache-dir -r requirements.txt $EXTRA
COPY . .
USER learner
ENV DIGIT_LAB_DATA_DIR=/data
RUN python -c "from core.data.mnist import load_mnist; load_mnist()"

# Whoever mounts it also sets DIGIT_LAB_PERSISTENT_DISK=true. A Space runs this image and discards it.
VOLUME /data
EXPOSE 8501
HEALTHCHECK CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8501/_stcore/health', timeout=5)"]
CMD ["streamlit", "run", "app.py", "--server.headless=true", "--server.port=8501"]
