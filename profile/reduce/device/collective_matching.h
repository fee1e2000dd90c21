#include "profile/reduce/device/collectives.h"
