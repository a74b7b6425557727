"""Files: tables, LIBSVM text, QPS and the model container. Nothing here knows an estimator."""
