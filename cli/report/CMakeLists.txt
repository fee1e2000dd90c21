# The report's page and its chart library, as texts in the program.

set(assembly "")
set(embedded "")
function(embed name)
    string(APPEND assembly "    \".globl ${name}\\n.hidden ${name}\\n${name}:\\n\"\n")
    foreach(file ${ARGN})
        get_filename_component(file ${file} ABSOLUTE BASE_DIR ${CMAKE_CURRENT_SOURCE_DIR}/page)
        string(APPEND assembly "    \".incbin \\\"${file}\\\"\\n\"\n")
        list(APPEND embedded ${file})
    endforeach()
    set(assembly "${assembly}    \".byte 0\\n\"\n" PARENT_SCOPE)
    set(embedded "${embedded}" PARENT_SCOPE)
endfunction()

embed(report_head head.html)
embed(report_style style.css)
embed(report_body body.html)
embed(report_script text.js elements.js table.js charts.js overview.js steps.js roofline.js
      efficiency.js memory_course.js memory_remedies.js memory.js health.js figures.js drawing.js
      timeline_painter.js timeline_details.js timeline_view.js moments.js timeline.js
      ranks.js notes.js main.js)
embed(report_chart_library ${STEPTAPE_CHART_JS})
embed(report_chart_licence ${STEPTAPE_CHART_JS_LICENCE})

set(source ${CMAKE_CURRENT_BINARY_DIR}/page.c)
file(GENERATE OUTPUT ${source}
     CONTENT "__asm__(\".pushsection .rodata\\n\"\n${assembly}    \".popsection\");\n")
set_source_files_properties(${source} PROPERTIES OBJECT_DEPENDS "${embedded}")
add_library(report_page STATIC ${source})
# Link-time optimisation does not see symbols that assembly defines.
set_target_properties(report_page PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF)
