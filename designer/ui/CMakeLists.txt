bennu_library(designer_ui USES bennu_designer_model Qt6::Widgets PRIVATE Qt6::Svg Threads::Threads)
# Operators have a method `emit`, which Qt would define away.
target_compile_definitions(bennu_designer_ui PUBLIC QT_NO_KEYWORDS)

set(examples ${PROJECT_SOURCE_DIR}/processes/examples)
file(GLOB_RECURSE example_files CONFIGURE_DEPENDS ${examples}/*.yaml ${examples}/*.csv)
# Not what running an example has left behind.
list(FILTER example_files EXCLUDE REGEX "/processes/examples/(.*/)?out/")
qt_add_resources(bennu_designer_ui examples PREFIX /examples BASE ${examples} FILES ${example_files})
qt_add_resources(bennu_designer_ui style PREFIX /style FILES style.qss chevron.svg close.svg)
