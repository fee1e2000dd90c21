/* Where TensorFlow's symbols usually are. */
#ifndef AGENT_TENSORFLOW_LIBRARIES_H
#define AGENT_TENSORFLOW_LIBRARIES_H

/* The C API and the kernels are in the second, and all else that we need in the first. */
#define FRAMEWORK_LIBRARY "libtensorflow_framework.so.2"
#define API_LIBRARY "libtensorflow_cc.so.2"

#endif
