cmake_minimum_required(VERSION 3.20.6...3.22.6 FATAL_ERROR)

project(RespMotionModel)

# These three need the project's public address: see docs/releasing.md.
set(EXTENSION_HOMEPAGE "")
set(EXTENSION_ICONURL "")
set(EXTENSION_SCREENSHOTURLS "")

set(EXTENSION_CONTRIBUTORS "The RespMotionModel contributors")
set(EXTENSION_DESCRIPTION "Learns how a breathing patient moves, recovers the 3-D motion from one slice, and makes clean synthetic 4D-MRI.")
set(EXTENSION_DEPENDS "NA")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(RespMotionModel)

# Listed from here, because Slicer leaves paths that start with ../ out of the install.
file(GLOB_RECURSE library RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS RespMotionModelLib/*.py)
file(GLOB_RECURSE resources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS Resources/*)
slicerMacroBuildScriptedModule(
  NAME RespMotionModelLib
  SCRIPTS ${library}
  RESOURCES ${resources} RespMotionModelLib/py.typed
  )

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
